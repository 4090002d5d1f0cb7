from aoc_app.cli import main

main()
