from kouyin.cli import main

main()
