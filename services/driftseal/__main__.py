from driftseal.cli import main

main()
