"""The colours. None of them carries a meaning that shape or text does not repeat."""

Colour = tuple[int, int, int]

WHITE, GREY, INK = (255, 255, 255), (190, 194, 200), (14, 16, 20)

# Light enough for dark text, and apart for people with any common colour blindness.
_PEOPLE = (
    (86, 180, 233),
    (245, 170, 30),
    (60, 205, 160),
    (232, 140, 195),
    (240, 228, 66),
    (170, 155, 255),
    (255, 135, 100),
    (205, 215, 225),
)


def person_colour(index: int) -> Colour:
    return _PEOPLE[index % len(_PEOPLE)]


def hex_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
