"""`import --corrects`: an export that a person has reviewed, compared with what went out."""
