"""`python -m driftseal` runs the `driftseal` command."""

from driftseal.cli import main

main()
