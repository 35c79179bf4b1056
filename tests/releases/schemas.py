"""Says how a JSON Schema has changed for the worse, for a program that sends or reads what it describes."""

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RULES = ("pattern", "format", "multipleOf", "uniqueItems", "allOf", "not")
_PARTS = ("items", "additionalProperties", "propertyNames")


def inlined(value, root, within=()):
    """Follows every `$ref`, since a definition's name is no promise. Recursion ends in "anything"."""
    if isinstance(value, list):
        return [inlined(each, root, within) for each in value]
    if not isinstance(value, dict):
        return value
    own = {name: inlined(each, root, within) for name, each in value.items() if name not in ("$ref", "$defs")}
    if (ref := value.get("$ref")) is None or ref in within:
        return own
    target = root
    for part in ref.split("/")[1:]:
        target = target[part]
    return inlined(target, root, (*within, ref)) | own


def breaks(old, new, *, sent, place=""):
    """`sent` is true of what the program sends, and false of what it reads. Both schemas are inlined."""
    before, after = _alternatives(old), _alternatives(new)
    found = []
    for earlier in before:
        if later := [
            each for each in after if _covers(each, earlier) or (not sent and _covers(earlier, each))
        ]:
            found += min((_changes(earlier, each, sent, place) for each in later), key=_distance)
        elif sent or _type(earlier) != "null":
            found.append(f"{place}: can no longer be {_type(earlier)}")
    if not sent:
        surprises = [each for each in after if not any(_covers(earlier, each) for earlier in before)]
        found += [f"{place}: may now be {_type(each)}" for each in surprises]
    elif (default := _default(old)) is not None and _default(new) != default:
        found.append(f"{place}: the default was {default!r}, and is {_default(new)!r}")
    return list(dict.fromkeys(found))


def _distance(changes):
    """A union's members tell themselves apart by a constant, so one that lost it is some other member."""
    return sum(": lost the value" in change for change in changes), len(changes)


def _default(schema):
    return schema.get("default") if isinstance(schema, dict) else None


def _alternatives(schema):
    if isinstance(schema, bool):
        return [{}] if schema else []
    shared = {name: value for name, value in schema.items() if name not in ("anyOf", "oneOf")}
    if union := schema.get("anyOf") or schema.get("oneOf"):
        return [shared | each for member in union for each in _alternatives(member)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": each} for each in schema["type"]]
    return [schema]


def _type(schema):
    return schema.get("type", "anything")


def _covers(wide, narrow):
    return _type(wide) in ("anything", _type(narrow)) or (_type(wide), _type(narrow)) == ("number", "integer")


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _changes(old, new, sent, place):
    found = list(_tightened(old, new) if sent else _loosened(old, new))
    if _values(old) and _values(new):
        found += [f"lost the value {each!r}" for each in _values(old) if each not in _values(new)]
    found = [f"{place}: {change}" for change in found]
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            found += breaks(schema, new["properties"][name], sent=sent, place=f"{place} > {name}")
        else:
            found.append(f"{place} > {name}: is gone")
    for part in _PARTS:
        # An answer may gain fields, whatever its schema said of unknown ones.
        if (part in old or part in new) and (sent or isinstance(old.get(part), dict)):
            found += breaks(old.get(part, {}), new.get(part, {}), sent=sent, place=f"{place} > {part}")
    for index, pair in enumerate(zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False)):
        found += breaks(*pair, sent=sent, place=f"{place} > {index}")
    return found


def _tightened(old, new):
    yield from (
        f"now needs {name}" for name in new.get("required", ()) if name not in old.get("required", ())
    )
    if _values(new) and not _values(old):
        yield f"now takes only {_values(new)}"
    for rule in new.keys() & {*_FLOORS, *_CEILINGS, *_RULES}:
        if rule not in old:
            yield f"now has the {rule} {new[rule]!r}"
        elif new[rule] != old[rule] and (rule in _RULES or (new[rule] > old[rule]) == (rule in _FLOORS)):
            yield f"the {rule} was {old[rule]!r}, and is {new[rule]!r}"


def _loosened(old, new):
    optional = new.get("properties", {}).keys() - set(new.get("required", ()))
    yield from (f"may now lack {name}" for name in old.get("required", ()) if name in optional)
    if "format" in old and new.get("format") != old["format"]:
        yield f"is no longer a {old['format']}"
