"""Results as Markdown."""


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for row in rows:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
