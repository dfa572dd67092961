import click
@click.group()
def train(): pass
