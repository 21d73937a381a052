"""The commands that these tests run most."""

import json

from devkit.cluster import millrace


def succeed(*arguments):
    """Returns what the command has printed."""
    done = millrace(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(*arguments):
    done = millrace(*arguments)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


def ask(state, query):
    """The rows of a query on a job's or a savepoint's state, in the order of their text."""
    lines = succeed("state", "query", state, "-o", "jsonl", "-e", query).splitlines()
    return in_order(tuple(json.loads(line).values())[1:] for line in lines)


def in_order(rows):
    return sorted(rows, key=repr)


def stop_when_read(cluster, shop, script, job=None):
    """Returns the savepoint of a job of the script."""
    job = job or cluster.submit(script)
    shop.await_read(script)
    cluster.wait_for_checkpoint(job)
    return succeed("jobs", "stop", job)
