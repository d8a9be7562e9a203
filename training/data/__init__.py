"""What feeds the loop: labelled pictures, batches and augmentation."""
