from seqweft.cli import main

main()
