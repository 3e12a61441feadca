import csv

import pytest

TEXTS = [
    "The council approved the bridge on Monday, and work will start in March 2009.",
    "Rescuers are searching the coast after a ferry sank 🌊 near the café last night.",
    "Prices rose in 1998, and the bank said that it will cut rates next year.",
]


@pytest.fixture
def make_catalogue(tmp_path):
    """Writes a CSV file of `count` rows, in which `changes` replace the texts of some."""

    def make(count=3, changes=None, name="catalogue.csv"):
        with open(tmp_path / name, "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["Ref", "Text", "year", "shelf"])
            for row in range(count):
                text = (changes or {}).get(row, TEXTS[row % len(TEXTS)])
                writer.writerow([f"r{row}", text, 1900 + row % 100, f"=A{row}"])
        return tmp_path / name

    return make
