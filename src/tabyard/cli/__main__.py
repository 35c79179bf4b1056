from tabyard.cli.main import main

main()
