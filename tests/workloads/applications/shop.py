"""A Flask service with one slow function."""

from flask import Flask, render_template_string

app = Flask(__name__)


def repeated(orders):
    names = [order["customer"] for order in orders]
    found = []
    for name in names:
        if names.count(name) > 1:  # slow
            found.append(name)
    return found


@app.get("/orders")
def list_orders():
    orders = [{"id": number, "customer": f"customer-{number % 550}"} for number in range(600)]
    return render_template_string("{% for name in names %}<li>{{ name }}</li>{% endfor %}", names=repeated(orders))
