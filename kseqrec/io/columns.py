"""Finding a table's columns by their usual names."""

import re
from collections.abc import Iterable
from typing import Any

# The usual column names of each role, in groups from most to least certain.
SPELLINGS = {
    "user": (
        "user userid",
        "uid customer customerid visitor visitorid client clientid household householdid member "
        "memberid reviewerid accountid buyer buyerid shopperid username userpseudoid",
        "session sessionid",
    ),
    "item": (
        "item itemid",
        "iid product productid sku asin article articleid movie movieid venueid trackid songid "
        "bookid videoid stockcode contentid",
    ),
    "time": (
        "timestamp unixreviewtime",
        "time ts date datetime eventtime eventtimestamp eventdate createdat orderdate "
        "purchasedate invoicedate transactiontimestamp transactiondate occurredat",
    ),
    "event": (
        "event eventtype",
        "eventname action actiontype behavior behaviortype behaviour interaction interactiontype",
        "type",
    ),
    "basket": (
        "basket basketid basketno",
        "orderid orderno ordernumber invoice invoiceid invoiceno invoicenumber receipt receiptid",
        "transactionid",
    ),
    "rating": ("rating ratings stars starrating userrating overall score vote feedback",),
    "quantity": ("quantity qty units orderquantity itemquantity qtyordered quantityordered",),
    "name": ("name title", "itemname productname movietitle producttitle itemtitle"),
}


class OptionMismatch(ValueError):
    """Raised if a table does not match a reading option."""

    def __init__(self, problem: str, option: str) -> None:
        super().__init__(problem)
        self.option = option


def find_column(columns: Iterable[Any], role: str, name: str | None = None) -> Any:
    """Return the column called `name`, or else the one that is spelled like `role`."""
    found = matching_columns(columns := list(columns), role, name)
    if len(found) == 1:
        return found[0]
    if len(set(found)) == 1:
        raise ValueError(f"{len(found)} columns are called {found[0]!r}. Rename all but one.")
    if found:
        raise ValueError(f"Any of {found} could be the {role} column; pick one with `{role}=`.")
    if name is not None:
        problem = f"There is no column {name!r} for `{role}=`. The columns are {columns}."
        raise OptionMismatch(problem, role)
    raise ValueError(
        f"There is no {role} column among {columns}. Add one, or name it with `{role}=`."
        + " If the log has only an order, name that column with `order=`." * (role == "time")
    )


def matching_columns(columns: list[Any], role: str, name: str | None = None) -> list[Any]:
    """Return the columns that fit best. Case, spaces and a ":type" suffix do not matter.

    A nested field, such as "properties.sku", fits by its last part if no whole name does.
    """
    if name is not None and name in columns:
        return [column for column in columns if column == name]
    for prefix in ("", r"^.*\."):
        plain = [_plain(re.sub(prefix, "", str(column))) for column in columns]
        for group in SPELLINGS[role] if name is None else [_plain(name)]:
            if found := [
                c for c, word in zip(columns, plain, strict=True) if word in group.split()
            ]:
                return found
    return []


def _plain(column: str) -> str:
    return re.sub(r":\w+$|[\W_]", "", column.lower())
