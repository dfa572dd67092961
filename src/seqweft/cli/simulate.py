import click
@click.group()
def simulate(): pass
