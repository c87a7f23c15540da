import pytest

from fisherd.events.ageing import RunningClock
from tests.harness.clock import DAY, HOUR, YEAR

BEGINNING = 1_800_000_000.0
UNSET = -BEGINNING


class Machine:
    """It journals an event each hour, and knows the true time of each."""

    def __init__(self, error=0):
        self.time, self.error, self.events = BEGINNING, error, []
        self._open(b"[%f, []]" % max(1.71e9, self.time + error))

    def _open(self, saved):
        self.clock = RunningClock(saved, lambda: self.time + self.error, lambda: self.time)

    def restart(self, off_for=0, error=0):
        saved, self.time, self.error = self.clock.saved(), self.time + off_for, error
        self._open(saved)

    def run(self, seconds, error=0):
        """Also checks, all along, that no event expires early."""
        self.error = error
        for minute in range(seconds // 60):
            self.time += 60
            self.clock.compare_with_wall()
            if minute % 60 == 0:
                self.events.append((self.clock.now(), self.time))
                oldest = self.clock.ago(30 * DAY)
                while self.events[0][0] < oldest:
                    assert self.time - self.events.pop(0)[1] > 30 * DAY - 120

    @property
    def days_kept(self):
        return (self.time - self.events[0][1]) / DAY


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("error", [YEAR, HOUR, -HOUR, -YEAR, UNSET])
def test_a_clock_that_is_wrong_for_hours_changes_no_age(error, restarts):
    machine = Machine()
    machine.run(31 * DAY)
    for each in (error, 0, error):
        if restarts:
            machine.restart(error=each)
        machine.run(10 * HOUR, each)
    machine.run(3 * DAY)
    machine.restart(off_for=5 * DAY)
    machine.run(2 * DAY)
    assert machine.days_kept == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize("error_at_boot", [0, -60 * DAY, UNSET])
def test_time_switched_off_counts_after_a_day_and_spares_later_events(error_at_boot):
    machine = Machine()
    machine.run(5 * DAY)
    machine.restart(off_for=60 * DAY, error=error_at_boot)
    machine.run(2 * HOUR, error_at_boot)
    machine.run(20 * HOUR)
    assert machine.days_kept > 65
    machine.run(6 * HOUR)
    assert machine.days_kept == pytest.approx(28 / 24, abs=0.01)


def test_a_journal_that_began_before_the_clock_was_set_keeps_its_events():
    machine = Machine(UNSET)
    machine.run(2 * DAY, UNSET)
    machine.restart()
    machine.run(29 * DAY)
    assert machine.days_kept == pytest.approx(30, abs=0.1)


def test_a_machine_that_is_off_each_night_still_expires_events():
    machine = Machine()
    for _ in range(100):
        machine.restart(off_for=16 * HOUR)
        machine.run(8 * HOUR)
    assert 29 < machine.days_kept < 35
    assert len(machine.clock.saved()) < 3000
