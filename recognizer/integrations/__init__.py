"""Home automation: the commands file and its actions, kept utterances, and the Wyoming protocol."""
