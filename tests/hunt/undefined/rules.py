import re

RULES = []


def rule(operators):
    """Adds the decorated function as a rule for the operators that match a pattern."""
    return lambda function: RULES.append((re.compile(operators), function))
