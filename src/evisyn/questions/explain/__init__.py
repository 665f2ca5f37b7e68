"""Which evidence drives the answer?"""
