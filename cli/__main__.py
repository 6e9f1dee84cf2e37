from growthcast.cli import main

main()
