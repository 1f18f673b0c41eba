"""The rule at a total cap, written the slow and plain way."""


def taken_at_a_cap(oldest_first, cap, spared=()):
    """`oldest_first` maps each key to its holder and size. Gives the keys that go, in order."""
    left, taken = dict(oldest_first), []
    while sum(size for _, size in left.values()) > cap:
        held, next_of = {}, {}
        for key, (holder, size) in sorted(left.items(), key=lambda item: item[0] in spared):
            held[holder] = held.get(holder, 0) + size
            next_of.setdefault(holder, key)
        choices = [next_of[holder] for holder in held if held[holder] == max(held.values())]
        key = min(choices, key=list(left).index)
        del left[key]
        if key not in spared:
            taken.append(key)
    return taken
