from mcmc_barriers.cli.commands import main

main()
