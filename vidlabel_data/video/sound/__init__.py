"""A video's sound: where each packet's samples lie in time, and any stretch of them."""
