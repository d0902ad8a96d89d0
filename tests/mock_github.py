"""A stand-in for GitHub's API that checks both sides against GitHub's own description.

Usage: mock_github.py API.GITHUB.COM.JSON SCHEMA.GRAPHQL STATE.JSON

It prints its port, then serves /api/v3 and /api/graphql on 127.0.0.1 for the token "test-token".
A request or reply that does not fit the description gets status 599. Each request adds a line
{"method", "path", "body", "status", "mismatch"} to STATE.log, where "mismatch" is null or the reason.

The state is read for each request. Every key is optional, and every repository shares it. Items have
GitHub's own form but only the fields that matter to the test: required fields are filled in, and
fields that a reply's schema does not name are left out.

    {"repo": {"default_branch": "main"},
     "branches": {"fix": "SHA"},
     "pulls": [{"number": 2, "state": "open", "head": {"ref": "fix", "sha": "SHA"}}],
     "issues": [{"number": 1, "state": "open", "user": {"login": "stranger"}, "labels": [{"name": "todo"}]}],
     "comments": {"1": [{"user": {"login": "maintainer"}, "body": "Yes."}]},
     "events": {"1": [{"event": "labeled", "actor": {"login": "maintainer"}, "label": {"name": "todo"}}]},
     "reviews": {"2": [{"user": {"login": "maintainer"}, "state": "APPROVED"}]},
     "threads": {"2": [{"isResolved": false, "path": "a.txt", "line": 3,
                        "comments": [{"author": {"login": "maintainer"}, "body": "Why?"}]}]},
     "statuses": {"SHA": [{"context": "build", "state": "success"}]},
     "check_runs": {"SHA": [{"name": "test", "status": "completed", "conclusion": "failure"}]},
     "permissions": {"maintainer": "write"},
     "rate_limit": 0}

"branches" gives new pull requests their head commit. A head is in the same repository unless it has
"repo": {"full_name": "stranger/fork"}. "rate_limit" is the number of coming requests to refuse.
"""

import functools
import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import graphql
from openapi_schema_validator import OAS30Validator, oas30_format_checker

# Pages are tiny so that a client which reads only the first one fails its tests.
PAGE_SIZE = 2
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}
FORMATS = {"date-time": "2020-01-01T00:00:00Z", "uri": "https://example.invalid/"}


class Mismatch(Exception):
    """A request or reply does not fit GitHub's description."""


class Refusal(Exception):
    """GitHub would answer with an error. The arguments are its status and its body."""


@functools.cache
def description():
    return json.loads(Path(sys.argv[1]).read_bytes())


@functools.cache
def graphql_schema():
    # This takes about a second, so it waits until a test needs it.
    return graphql.build_schema(Path(sys.argv[2]).read_text("utf-8"), assume_valid=True, no_location=True)


def resolve(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = description()["components"][section][name]
    return node


def check(what, value, schema):
    # References point into "components", so the validator needs those beside the schema.
    whole = {**schema, "components": description()["components"]}
    for error in OAS30Validator(whole, format_checker=oas30_format_checker).iter_errors(value):
        raise Mismatch(f"{what} at {error.json_path}: {error.message[:300]}")


def blank(schema):
    schema = resolve(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    return fill(FORMATS.get(schema.get("format"), BLANKS[schema.get("type", "object")]), schema)


def fill(value, schema):
    """Complete a value with the fields that its schema requires."""
    schema = resolve(schema)
    if isinstance(value, list):
        return [fill(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    if parts := schema.get("allOf"):
        return {name: field for part in parts for name, field in fill(value, part).items()}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        # The choice that knows most of the given fields is the one the test meant.
        return fill(value, max(choices, key=lambda choice: len(value.keys() & resolve(choice).get("properties", {}))))
    fields = schema.get("properties", {})
    required = {name: blank(fields[name]) for name in schema.get("required", []) if name not in value}
    return required | {name: fill(given, fields[name]) for name, given in value.items() if name in fields}


def json_schema(message):
    return resolve(message)["content"]["application/json"]["schema"]


def check_parameters(operation, place, given):
    """Check the parameters of the path or the query, and return them with numbers converted."""
    known = {each["name"]: each["schema"] for each in map(resolve, operation["parameters"]) if each["in"] == place}
    values = {}
    for name, text in given.items():
        if name not in known:
            raise Mismatch(f"unknown {place} parameter {name}")
        values[name] = int(text) if known[name].get("type") == "integer" and text.isdecimal() else text
        check(f"{place} parameter {name}", values[name], known[name])
    return values


def check_body(operation, body):
    if "requestBody" in operation:
        schema = resolve(json_schema(operation["requestBody"]))
        # GitHub ignores unknown fields, which would hide a client's misspelling.
        check("request body", body, {**schema, "additionalProperties": False})
    elif body is not None:
        raise Mismatch("this request takes no body")


def checked_reply(operation, status, body):
    responses = operation.get("responses", {})
    if str(status) in responses:
        schema = json_schema(responses[str(status)])
    elif status in (401, 403, 404):
        # Any endpoint can give these, though the description seldom lists them.
        schema = {"$ref": "#/components/schemas/basic-error"}
    else:
        raise Mismatch(f"reply status {status} is not described")
    body = fill(body, schema)
    check("reply", body, schema)
    return status, body


def find(items, number):
    for item in items:
        if item["number"] == number:
            return item
    raise Refusal(404, {"message": "Not Found"})


def invalid(message):
    return Refusal(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})


def page(call, items):
    size, number = min(call.args.get("per_page", PAGE_SIZE), PAGE_SIZE), call.args.get("page", 1)
    if number * size < len(items):
        query = urlencode(call.query | {"page": number + 1})
        call.reply_headers["Link"] = f'<{call.origin}{urlsplit(call.path).path}?{query}>; rel="next"'
    return items[(number - 1) * size : number * size]


def listed(call, items):
    """Keep the issues or pull requests in the wanted state, newest first as on GitHub."""
    wanted = call.args.get("state", "open")
    return sorted((item for item in items if wanted in ("all", item["state"])), key=lambda item: -item["number"])


def stored(call, kind, parameter):
    return call.state.get(kind, {}).get(str(call.args[parameter]), [])


def get_repo(call):
    owner, name = call.args["owner"], call.args["repo"]
    repo = {"name": name, "full_name": f"{owner}/{name}", "owner": {"login": owner}, "default_branch": "main"}
    return repo | call.state.get("repo", {})


def all_pulls(call):
    repo, pulls = get_repo(call), []
    for pull in call.state.get("pulls", []):
        url = f"{call.origin}/{repo['full_name']}/pull/{pull['number']}"
        ends = {end: {"repo": repo} | pull.get(end, {}) for end in ("head", "base")}
        pulls.append({"state": "open", "draft": False, "html_url": url} | pull | ends)
    return pulls


def list_pulls(call):
    pulls = listed(call, all_pulls(call))
    # GitHub ignores a head filter that does not name the owner.
    owner, _, branch = call.args.get("head", "").partition(":")
    if branch:
        pulls = [pull for pull in pulls if pull["head"].get("ref") == branch]
        pulls = [pull for pull in pulls if pull["head"]["repo"]["full_name"].startswith(f"{owner}/")]
    return page(call, pulls)


def get_pull(call):
    return find(all_pulls(call), call.args["pull_number"])


def create_pull(call):
    branch, base = call.body["head"].split(":")[-1], call.body["base"]
    if not call.body.get("title"):
        raise invalid("A title is needed.")
    for pull in listed(call, all_pulls(call)):
        if pull["head"].get("ref") == branch and pull["head"]["repo"] == get_repo(call):
            raise invalid(f"A pull request already exists for {call.args['owner']}:{branch}.")
    number = 1 + max((issue["number"] for issue in all_issues(call)), default=0)
    head = {"ref": branch, "sha": call.state.get("branches", {}).get(branch, "0" * 40)}
    made = {"number": number, "state": "open", "head": head, "base": {"ref": base}}
    call.state.setdefault("pulls", []).append(call.body | made)
    return find(all_pulls(call), number)


def update_pull(call):
    pull = find(call.state.get("pulls", []), call.args["pull_number"])
    pull.update({name: {"ref": value} if name == "base" else value for name, value in call.body.items()})
    return get_pull(call)


def update_issue(call):
    issue = find(call.state.get("issues", []), call.args["issue_number"])
    issue.update(call.body)
    return issue


def combined_status(call):
    statuses = stored(call, "statuses", "ref")
    states = {status["state"] for status in statuses}
    # GitHub calls a commit with no statuses pending.
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    return {"state": state, "sha": call.args["ref"], "total_count": len(statuses), "statuses": page(call, statuses)}


def list_check_runs(call):
    runs = stored(call, "check_runs", "ref")
    return {"total_count": len(runs), "check_runs": page(call, runs)}


def all_issues(call):
    # GitHub counts pull requests as issues, and only this field tells them apart.
    pulls = [pull | {"pull_request": {}} for pull in all_pulls(call)]
    return [{"state": "open", "labels": []} | issue for issue in call.state.get("issues", []) + pulls]


def list_issues(call):
    wanted = set(call.args.get("labels", "").lower().split(",")) - {""}
    issues = listed(call, all_issues(call))
    return page(call, [issue for issue in issues if wanted <= {label["name"].lower() for label in issue["labels"]}])


def get_permission(call):
    login = call.args["username"]
    # Anyone may read a public repository. The "permission" field knows only the older, coarser roles.
    role = call.state.get("permissions", {}).get(login, "read")
    coarse = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": coarse, "role_name": role, "user": {"login": login}}


ROUTES = {
    ("GET", ""): get_repo,
    ("GET", "/pulls"): list_pulls,
    ("POST", "/pulls"): create_pull,
    ("GET", "/pulls/{pull_number}"): get_pull,
    ("PATCH", "/pulls/{pull_number}"): update_pull,
    ("PATCH", "/issues/{issue_number}"): update_issue,
    ("GET", "/pulls/{pull_number}/reviews"): lambda call: page(call, stored(call, "reviews", "pull_number")),
    ("GET", "/commits/{ref}/status"): combined_status,
    ("GET", "/commits/{ref}/check-runs"): list_check_runs,
    ("GET", "/issues"): list_issues,
    ("GET", "/issues/{issue_number}"): lambda call: find(all_issues(call), call.args["issue_number"]),
    ("GET", "/issues/{issue_number}/comments"): lambda call: page(call, stored(call, "comments", "issue_number")),
    ("GET", "/issues/{issue_number}/events"): lambda call: page(call, stored(call, "events", "issue_number")),
    ("GET", "/collaborators/{username}/permission"): get_permission,
}


def route(method, path):
    for (wanted, ending), handler in ROUTES.items():
        template = "/repos/{owner}/{repo}" + ending
        # Only a ref may hold slashes, because branch names do.
        pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template.replace("{ref}", "(?P<ref>.+)"))
        if method == wanted and (found := re.fullmatch("/api/v3" + pattern, path)):
            parameters = {name: unquote(text) for name, text in found.groupdict().items()}
            return description()["paths"][template][method.lower()], handler, parameters
    raise Mismatch(f"no such endpoint: {method} {path}")


def answer_rest(call):
    url = urlsplit(call.path)
    operation, handler, parameters = route(call.command, url.path)
    call.query = dict(parse_qsl(url.query, keep_blank_values=True))
    call.args = check_parameters(operation, "path", parameters) | check_parameters(operation, "query", call.query)
    check_body(operation, call.body)
    try:
        return checked_reply(operation, 201 if call.command == "POST" else 200, handler(call))
    except Refusal as refusal:
        return checked_reply(operation, *refusal.args)


def connection(items):
    """Make a GraphQL field that gives out the items page by page."""

    def field(_info, first=0, after=None):
        if not 1 <= first <= 100:
            raise Mismatch("GitHub needs `first` to be from 1 to 100")
        start = int(after or 0)
        end = start + min(first, PAGE_SIZE)
        more = {"hasNextPage": end < len(items), "endCursor": str(end) if items[start:end] else None}
        return {"nodes": items[start:end], "pageInfo": more, "totalCount": len(items)}

    return field


def thread_node(thread):
    # An author may be of several types, so GraphQL must be told which. A deleted account has none.
    comments = [
        each | {"author": each["author"] and {"__typename": "User"} | each["author"]} for each in thread["comments"]
    ]
    return thread | {"comments": connection(comments)}


def answer_graphql(call):
    def pull_request(_info, number):
        threads = call.state.get("threads", {}).get(str(number), [])
        return {"reviewThreads": connection([thread_node(thread) for thread in threads])}

    root = {"repository": {"pullRequest": pull_request}}
    result = graphql.graphql_sync(
        graphql_schema(), call.body["query"], root, variable_values=call.body.get("variables")
    )
    if result.errors:
        raise Mismatch(f"GraphQL: {result.errors[0].message}")
    return 200, {"data": result.data}


def answer(call):
    if not call.headers["User-Agent"]:
        return checked_reply({}, 403, {"message": "A User-Agent header is required."})
    if call.headers["Authorization"] != "Bearer test-token":
        return checked_reply({}, 401, {"message": "Bad credentials"})
    if call.state.get("rate_limit", 0) > 0:
        call.state["rate_limit"] -= 1
        call.reply_headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 1, "retry-after": 1}
        return checked_reply({}, 403, {"message": "API rate limit exceeded"})
    return answer_graphql(call) if (call.command, call.path) == ("POST", "/api/graphql") else answer_rest(call)


class Call(BaseHTTPRequestHandler):
    """One request, with the state that it sees and the headers of its reply."""

    def serve(self):
        state_file = Path(sys.argv[3])
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        self.body, self.reply_headers, mismatch = None, {}, None
        try:
            self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            before = state_file.read_bytes()
            self.state = json.loads(before)
            status, reply = answer(self)
            if self.state != json.loads(before):
                state_file.write_text(json.dumps(self.state, indent=2))
        except (Mismatch, ValueError, LookupError, TypeError, AttributeError, OSError) as error:
            # A broken body or state must show in the log too, and not just drop the connection.
            mismatch = f"{type(error).__name__}: {error}"
            status, reply, self.reply_headers = 599, {"message": mismatch}, {}
        # The log comes first, so that it is complete by the time the client has its reply.
        entry = {"method": self.command, "path": self.path, "body": self.body, "status": status, "mismatch": mismatch}
        with state_file.with_suffix(".log").open("a") as log:
            print(json.dumps(entry), file=log)
        self.send_json(status, json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def send_json(self, status, data):
        # Unlike send_response, this prints nothing that could fill an unread pipe.
        self.send_response_only(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **self.reply_headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    description()
    server = HTTPServer(("127.0.0.1", 0), Call)
    print(server.server_port, flush=True)
    server.serve_forever()
