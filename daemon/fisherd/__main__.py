from fisherd.cli import main

main()
