"""Labelling as a person would, who accepts only what is right."""

from tests.lab import queue, save_of, send


def accept_surest(client, count):
    """Accept the most confident proposals of open eyes, and return their frames."""
    cards = sorted(queue(client, 60), key=lambda card: -card["proposal"]["eyes"]["only"]["confidence"])
    cards = [card for card in cards if card["proposal"]["eyes"]["only"]["pupil"]["state"] == "open"][:count]
    send(client, *map(save_of, cards))
    return [card["id"] for card in cards]
