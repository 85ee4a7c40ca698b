from tests.io.conftest import cohort as cohort
