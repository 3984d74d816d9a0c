"""A recording's stacks, as tests look at them."""
import cuda
import harness

# Of deep stacks. Under emulation the collector falls behind, and those that find no room are cut.
LEAST_WHOLE = 0.8 if harness.EMULATED else 0.99


def read(folder):
    """Each stack, as ';outermost;…;innermost;', with its share of the samples' weight."""
    lines = harness.gpuprof("export", "--format", "folded", folder).stdout.splitlines()
    weights = {f";{stack};": int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    return {stack: weight / sum(weights.values()) for stack, weight in weights.items()}


def recorded(folder, level, *command, **variables):
    harness.preloaded(command, folder, {**cuda.need_level(level), **variables})
    return read(folder)


def holding(stacks, *frames):
    """The stacks in which these frames follow one another."""
    return {stack: share for stack, share in stacks.items() if f";{';'.join(frames)};" in stack}


def share(stacks, *frames):
    return sum(holding(stacks, *frames).values())


def share_under(stacks, inner, *frames):
    """Of the samples in the function inner, the part that has these frames."""
    assert share(stacks, inner) > 0, f"no sample in {inner}: {list(stacks)[:10]}"
    return share(holding(stacks, inner), *frames) / share(stacks, inner)
