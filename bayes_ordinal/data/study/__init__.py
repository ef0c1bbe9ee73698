"""The study's shape: who is followed, over what time, at which planned visits, and which levels nobody leaves."""
