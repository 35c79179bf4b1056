"""Work that makes progress outlasts its time limit, and work that stalls does not."""

import asyncio

import pytest

from tabyard.core import progress
from tabyard.core.progress import progressed, stall_timeout


@pytest.fixture
async def wait(monkeypatch):
    """Moves the loop's clock on, and lets whatever is then due run."""
    loop, clock = asyncio.get_running_loop(), [0]
    monkeypatch.setattr(loop, "time", lambda: clock[0])

    async def wait(seconds):
        clock[0] += seconds
        for _ in range(5):
            await asyncio.sleep(0)

    return wait


@pytest.mark.parametrize(
    ("working_steps", "steps"), [(0, 1), (5, 6), (999, progress.LONGEST_SECONDS // 40 - 1)]
)
async def test_the_limit_counts_from_the_last_progress_up_to_a_longest_time(wait, working_steps, steps):
    done = 0
    with pytest.raises(TimeoutError):
        async with stall_timeout(50), stall_timeout(70):
            while done < 100:
                await wait(40)
                if (done := done + 1) <= working_steps:
                    await asyncio.to_thread(progressed)
    assert done == steps
