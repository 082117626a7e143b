"""Speaking WebHDFS by hand, to minidoop or to HDFS."""

from urllib.parse import quote

import requests

METHODS = {
    "APPEND": "POST",
    "DELETE": "DELETE",
    **dict.fromkeys(
        ["CREATE", "MKDIRS", "RENAME", "SETOWNER", "SETPERMISSION", "SETREPLICATION", "SETTIMES"],
        "PUT",
    ),
}


class WebHdfs:
    """`always` holds the parameters of every request to the NameNode, such as `delegation`."""

    def __init__(self, url, **always):
        self.url, self.always = url, always
        self.session = requests.Session()
        self.session.trust_env = False

    def ask(self, op, path, method=None, **parameters):
        """The NameNode's reply."""
        return self.session.request(
            method or METHODS.get(op, "GET"),
            f"{self.url}/webhdfs/v1{quote(path)}",
            params={"op": op, **self.always, **parameters},
            allow_redirects=False,
        )

    def redirect(self, op, path, **parameters):
        reply = self.ask(op, path, **parameters)
        assert reply.status_code == 307, reply.text
        return reply.headers["Location"]

    def call(self, op, path, data=None, **parameters):
        """The last reply, which is a DataNode's if the NameNode redirects."""
        reply = self.ask(op, path, **parameters)
        if reply.status_code != 307:
            return reply
        return self.session.request(reply.request.method, reply.headers["Location"], data=data)

    def json(self, op, path, **parameters):
        """The one value in a successful reply."""
        reply = self.call(op, path, **parameters)
        assert reply.status_code == 200, reply.text
        (value,) = reply.json().values()
        return value


def failure(reply):
    """The status and the exception's name."""
    return reply.status_code, reply.json()["RemoteException"]["exception"]
