from agent_server.cli import cli

cli()
