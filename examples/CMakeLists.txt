# Examples are listed here, and each is run by the tests.
