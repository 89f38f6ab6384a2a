"""The `in` of a violation, by what Flask and its extensions call the parts of a request."""

LOCATIONS = {
    **dict.fromkeys(("args", "query", "querystring"), "query"),
    **dict.fromkeys(("path", "view_args"), "path"),
    "headers": "header",
    "cookies": "cookie",
}
