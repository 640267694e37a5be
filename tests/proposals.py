"""Labelling as a person would, who accepts only what is right."""

from PIL import Image

from tests.lab import queue, save_of, send


def accept_surest(client, count):
    """Accept the most confident proposals of open eyes, and return their frames."""
    cards = sorted(queue(client, 60), key=lambda card: -card["proposal"]["eyes"]["only"]["confidence"])
    cards = [card for card in cards if card["proposal"]["eyes"]["only"]["pupil"]["state"] == "open"][:count]
    send(client, *map(save_of, cards))
    return [card["id"] for card in cards]


def proposed_stills(folder, count):
    """Write tiny frames, and a table that predicts the same pupil for each."""
    folder.mkdir()
    for number in range(count):
        Image.new("L", (24, 24), number % 256).save(folder / f"{number}.png")
    rows = "".join(f"{number}.png,open,12,12,10,10,predicted,0.95\n" for number in range(count))
    (folder / "labels.csv").write_text(f"image,state,x,y,rx,ry,source,confidence\n{rows}")
    return folder
