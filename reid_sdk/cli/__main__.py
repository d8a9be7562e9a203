from reid_sdk.cli import main

main()
