from modelseam.commands.cli import main

main()
