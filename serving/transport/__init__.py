"""What a request passes before and after its route: the socket, access checks and refusals."""
