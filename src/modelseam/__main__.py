from modelseam.cli import main

main()
