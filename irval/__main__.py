from irval.cli import main

main()
