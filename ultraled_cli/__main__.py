from ultraled_cli.cli.main import main

main()
