"""The NameNode's process: `python -m namenode HOME`."""

from dfs.home import Home
from dfs.net.app import create_app
from dfs.net.daemon import argument_parser, run_daemon, spawn
from dfs.net.link import Link
from dfs.net.namenode import new_id
from dfs.net.server import Server
from dfs.settings import load_settings
from namenode import routes
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.housekeeping import Housekeeping
from namenode.jobs import JobService, add_job_routes


def serve(home: Home) -> None:
    settings, token = load_settings(home.settings_file), home.read_token()
    app = create_app(token, incarnation=new_id())
    server = Server(app, settings.port, settings.timing)
    url = server.listen()

    cluster = Cluster(home.namenode.path, settings, Link(token, settings.timing))
    spawn("writer", cluster.database.run_writer)
    files = Files(cluster)
    routes.add_routes(app, cluster, files)
    jobs = JobService(home.namenode.path / "jobs", cluster, files)
    add_job_routes(app, jobs)

    spawn("clock", cluster.run_clock)
    spawn("housekeeping", Housekeeping(cluster, files).run)
    jobs.start()
    home.namenode.announce(url)
    server.serve()


def main() -> None:
    arguments = argument_parser("namenode").parse_args()
    run_daemon(arguments.home.namenode, lambda: serve(arguments.home), arguments.lifeline)


if __name__ == "__main__":
    main()
