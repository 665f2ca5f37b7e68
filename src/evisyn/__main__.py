from evisyn.cli import main

main()
