"""A log's purchases as orders, and the events that take something back."""

import json

import pytest

from training.logs import LogError, LogOptions, read_log
from training.logs.read_report import describe_log

LOG = """session,item,time,event,order_id
s,a,100,view_item,
s,b,110,Order Completed,A7
s,c,110,Order Completed,A7
s,a,120,remove_from_cart,
s,d,900,Order Completed,A8
t,e,200,transaction,
t,a,210,view_item,0
t,b,220,transaction,0
u,c,300,Order Refunded,A7
"""


def test_purchases_are_grouped_by_order_id_or_else_by_session(read):
    orders = read(LOG).orders
    assert list(orders) == [["b", "c"], ["e", "b"], ["d"]]
    assert orders.item_ids == ["b", "c", "e", "d"]
    assert orders.times.tolist() == [110, 110, 200, 220, 900]


def test_orders_do_not_depend_on_which_types_are_clicks(read):
    log = read(LOG, event_types=["view_item"])
    assert list(log) == [["a"], ["a"]]
    assert list(log.orders) == list(read(LOG).orders)


def test_a_log_without_purchases_has_no_orders(read):
    assert read("session,item\ns,a\n").orders is None
    assert read("session,item,event,order_id\ns,a,view,A7\n").orders is None


def test_without_types_a_row_with_an_order_id_is_a_purchase(read):
    file = "session,item,{}\ns,a,\ns,b,A7\ns,c,A7\nt,a,NaN\nt,b,B1\n"
    assert list(read(file.format("transactionid")).orders) == [["b", "c"], ["b"]]
    assert read(file.format("Beleg")).orders is None
    assert len(read(file.format("Beleg"), order_id_column="Beleg").orders) == 2


@pytest.mark.parametrize("named", [{}, {"session_column": "1"}, {"session_column": "InvoiceNo"}])
def test_orders_may_be_the_sessions(read, named):
    log = read("InvoiceNo,StockCode\n0,a\n0,b\n1,a\n", **named)
    assert list(log.orders) == list(log) == [["a", "b"], ["a"]]


def test_a_visitors_purchases_are_cut_at_pauses(read):
    log = read("user,item,time,event\nv,a,100,buy\nv,b,160,buy\nv,c,9000,buy\n")
    assert list(log.orders) == [["a", "b"], ["c"]]


def test_an_order_of_a_bots_length_is_left_out(read):
    log = read("order_id,item\n1,a\n1,b\n1,c\n2,a\n", max_session_length=2)
    assert list(log.orders) == [["a"]]


def test_removals_and_refunds_are_no_clicks_unless_they_are_named(read):
    log = read(LOG)
    assert list(log) == [["e", "a", "b"], ["a", "b", "c", "d"]]
    assert log.event_types == ["Order Completed", "transaction", "view_item"]
    assert log.reading["left_out"]["removals_and_refunds"] == 2
    assert dict(describe_log(log.reading))["Orders"] == "3, with 5 lines"
    assert list(read(LOG, event_types=["Remove_From_Cart"])) == [["a"]]
    with pytest.raises(LogError, match="a removal or a refund"):
        read("session,item,event\ns,a,refund\n")


def test_the_shops_own_words(read):
    own = {"paid": "purchase", "order": "view", "weg": "remove"}
    log = read("session,item,event\ns,a,order\ns,b,weg\ns,c,Paid\n", actions=own)
    assert (list(log), list(log.orders), log.actions) == ([["a", "c"]], [["c"]], own)


def test_exports_of_both_formats_are_one_log(write):
    event = {"session_id": "s", "item_id": "a", "timestamp": "2024-06-01T00:00:00Z"}
    bought = {
        "item_id": "b",
        "event_type": "purchase",
        "order_id": "o",
        "value": 9.5,
        "quantity": 2,
    }
    files = [
        write(json.dumps(each | {"nextclick_export": number}), f"{number}.jsonl")
        for number, each in enumerate([event, event | bought], start=1)
    ]
    log = read_log(files, LogOptions())
    assert (list(log), list(log.orders)) == ([["a", "b"]], [["b"]])
    assert "b" in log.orders.unconfirmed
