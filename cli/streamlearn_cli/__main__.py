from streamlearn_cli import main

main(prog_name="streamlearn")
