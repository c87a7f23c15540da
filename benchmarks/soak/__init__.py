"""One daemon under every kind of strain at once. It must stay flat, and lose or double nothing."""
