"""Each system under test. A method named for a row takes one measurement of it."""
