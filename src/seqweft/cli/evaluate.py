import click
@click.group()
def evaluate(): pass
