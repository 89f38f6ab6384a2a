"""The `in` of a violation, by the names that Flask and its extensions give to a request's parts."""

LOCATIONS = {
    "args": "query",
    "query": "query",
    "querystring": "query",
    "path": "path",
    "view_args": "path",
    "headers": "header",
    "cookies": "cookie",
}
