"""The NameNode's process: `python -m namenode HOME`, or `--file FILE`."""

from dfs.net.app import create_app
from dfs.net.daemon import run_daemon, spawn
from dfs.net.link import Link
from dfs.net.namenode import NameNodeLink, new_id
from dfs.net.server import Server
from dfs.net.site import Site
from namenode import routes
from namenode.cluster import Cluster
from namenode.dashboard import add_dashboard
from namenode.files import Files
from namenode.housekeeping import Housekeeping
from namenode.jobs import JobService, add_job_routes
from namenode.webhdfs import add_webhdfs_routes


def serve(site: Site) -> None:
    settings, token = site.settings, site.token
    app = create_app(token, new_id(), site.hosts)
    server = Server(app, site)
    url = server.listen()

    cluster = Cluster(site.folder.path, settings, Link(token, settings.timing))
    spawn("writer", cluster.database.run_writer)
    files = Files(cluster)
    routes.add_routes(app, cluster, files)
    add_webhdfs_routes(app, cluster, files)
    jobs = JobService(site.folder.path / "jobs", cluster, files)
    add_job_routes(app, jobs)
    add_dashboard(app, cluster, jobs, NameNodeLink(url, token, settings.timing))

    spawn("clock", cluster.run_clock)
    spawn("housekeeping", Housekeeping(cluster, files).run)
    jobs.start()
    site.folder.announce(url)
    server.serve()


if __name__ == "__main__":
    run_daemon("namenode", serve)
