"""A DataNode's process: `python -m datanode HOME NODE`."""

from datanode import routes
from datanode.node import DataNode
from datanode.scrub import run_scrub
from datanode.tasks import TaskService
from dfs.disk import Disk
from dfs.home import Home
from dfs.net.app import create_app
from dfs.net.daemon import argument_parser, run_daemon, spawn
from dfs.net.namenode import NameNodeLink
from dfs.net.server import Server
from dfs.settings import load_settings


def serve(home: Home, node_id: str) -> None:
    settings, token = load_settings(home.settings_file), home.read_token()
    folder = home.datanode(node_id)
    namenode = NameNodeLink(home, token, settings.timing)
    node = DataNode(node_id, folder.path, settings, namenode, Disk())
    app = create_app(token, node.incarnation)
    server = Server(app, 0, settings.timing)
    url = server.listen()
    routes.add_routes(app, node)
    tasks = TaskService(node_id, folder.path / "tasks", node.store.replicas, namenode, settings)
    tasks.add_routes(app)

    spawn("heartbeat", lambda: node.run_heartbeats(url))
    spawn("upkeep", node.run_upkeep)
    spawn("scrub", lambda: run_scrub(node.store, settings))
    tasks.start(url)
    folder.announce(url)
    server.serve()


def main() -> None:
    parser = argument_parser("datanode")
    parser.add_argument("node")
    arguments = parser.parse_args()
    home, node_id = arguments.home, arguments.node
    run_daemon(home.datanode(node_id), lambda: serve(home, node_id), arguments.lifeline)


if __name__ == "__main__":
    main()
