from capacity.cli.main import main

main()
