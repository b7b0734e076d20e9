from livectx.cli import main

main()
