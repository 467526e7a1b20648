from usermodel.cli.main import main

main()
