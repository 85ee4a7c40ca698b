from contextlib import ExitStack

import pandas as pd
import pytest
from playwright.sync_api import expect

from cellecm_core import InputError
from cellecm_core.cli import main
from cellecm_core.io.options import ImportOptions
from cellecm_core.ui import session
from cellecm_core.workspace import lab
from cellecm_core.workspace.studies import save_study
from tests.safety.routes import ROUTES, SOCKET, download_path, refused, statuses, window_status
from tests.support import dashboard, nginx
from tests.support.dashboard import settle


def row_of_cells(folder, count):
    """Cells 10 µm apart: at the default settings, one edge fewer than cells."""
    folder.mkdir(parents=True)
    cells = pd.DataFrame(
        {"roi": "r", "x_um": range(0, 10 * count, 10), "y_um": 0, "cell_type": "T"}
    )
    cells.to_csv(folder / "cells.csv", index=False)
    return folder


def expect_edges(tab, count):
    metric = tab.get_by_test_id("stMetric").filter(has_text="Edges")
    expect(metric.get_by_test_id("stMetricValue")).to_have_text(str(count))


def test_the_server_refuses_to_start_without_a_login_and_a_safe_root(workspace, tmp_path, capsys):
    (tmp_path / "data").mkdir()
    root, header = ["--data-root", str(tmp_path / "data")], ["--user-header", "X-User"]
    for words in (root, header):
        with pytest.raises(SystemExit, match="2"):
            main(["serve", "--host", "localhost", *words])
    (tmp_path / "auth.toml").write_text('[auth]\nclient_id = "x"')
    for words, reason in (
        ([*root, *header, "--address", "0.0.0.0"], "loopback only"),
        ([*header, "--data-root", str(tmp_path)], "each other's work"),
        ([*root, "--oidc", str(tmp_path / "auth.toml")], "cookie_secret"),
    ):
        assert main(["serve", "--host", "localhost", *words]) == 2
        assert reason in capsys.readouterr().err


def test_typed_paths_stay_inside_the_data_root(workspace, tmp_path, monkeypatch):
    inside, outside = (row_of_cells(tmp_path / name / "study", 3) for name in ("data", "database"))
    (tmp_path / "data" / "link").symlink_to(outside)
    (tmp_path / "data" / "hollow").mkdir()
    (tmp_path / "data" / "hollow" / "cells.csv").symlink_to(outside / "cells.csv")
    monkeypatch.setenv(lab.LAB_VARIABLE, "null")
    lab.Lab(tmp_path / "data", oidc=False).activate()
    assert session.typed_path("study") == session.typed_path(f'"{inside}"') == inside
    for text in (str(outside), "../database/study", "link", "hollow", str(workspace.root)):
        with pytest.raises(InputError, match="only files inside"):
            session.typed_path(text)


@pytest.mark.browser
def test_five_users_at_once_each_see_only_their_own(workspace, tmp_path, browser):
    users = {f"user{n}@example.org": 10 + n for n in range(5)}
    studies = {
        user: save_study(
            lab.user_workspace(user),
            row_of_cells(tmp_path / "data" / f"s{count}", count),
            ImportOptions(),
        )
        for user, count in users.items()
    }
    words = (
        "serve",
        "--data-root",
        str(tmp_path / "data"),
        "--user-header",
        "X-User",
        "--host",
        "localhost",
    )
    with ExitStack() as stack:
        address = stack.enter_context(dashboard.serving(workspace.root, *words))
        secret = (workspace.root / "proxy-secret").read_text()
        front = stack.enter_context(nginx.login_proxy(tmp_path / "nginx", address, secret, users))
        first, second = list(users)[:2]
        tabs = {}
        for user in users:
            login = {"username": user, "password": nginx.PASSWORD}
            tabs[user] = tab = dashboard.new_tab(browser, http_credentials=login)
            stack.callback(tab.context.close)
            # Everybody follows the first user's link, which must give nobody else that study.
            tab.goto(f"{front}/graph?study={studies[first].id}", wait_until="commit")
        for user, tab in tabs.items():
            if user != first:
                tab.get_by_role("button", name="Open another study").click()
            expect_edges(tab, users[user] - 1)

        paths = [*ROUTES, download_path(tabs[first], front)]
        as_first, as_proxy = {"X-User": first}, {"X-CellECM-Secret": secret}
        for headers in ({}, as_first, as_proxy, as_first | {"X-CellECM-Secret": "wrong"}):
            assert refused(address, paths, headers=headers)
        assert statuses(address, [SOCKET], as_first | as_proxy) == {SOCKET: 101}
        assert set(statuses(front, paths, as_first).values()) == {401}
        assert [window_status(tab, tabs[first]) for tab in tabs.values()] == [200, *[404] * 4]
        cached = {path.name.partition("-")[0] for path in workspace.root.glob("cache/results/*")}
        assert cached <= {lab.user_workspace(user).root.name for user in users}

        dashboard.nudge_slider(tabs[first], "Dmax_CC", "End")
        tabs[second].reload()
        expect_edges(tabs[second], users[second] - 1)
        expect_edges(tabs[first], 30)

        lab.share(studies[first], first, [second.upper()])
        assert [lab.shared_with(user) for user in users] == [[], [studies[first]], [], [], []]
        reader = tabs[second]
        dashboard.go_to(reader, "Data")
        reader.get_by_text("From a colleague").click()
        reader.get_by_role("button", name=f"shared by {first}").click()
        settle(reader)
        dashboard.go_to(reader, "Graph")
        expect_edges(reader, 30)
        dashboard.nudge_slider(reader, "Dmax_CC", "Home")
        expect_edges(reader, 0)
        tabs[first].reload()
        expect_edges(tabs[first], 30)
        lab.share(studies[first], first, [])
        assert window_status(reader, reader) == 422
        reader.reload()
        expect(reader.get_by_text("no longer shared")).to_be_visible()


@pytest.mark.browser
def test_a_deep_link_leads_through_the_identity_provider(workspace, tmp_path, browser):
    import oidc_provider_mock

    user, port = "ann@example.org", dashboard.free_port()
    save_study(lab.user_workspace(user), row_of_cells(tmp_path / "data" / "s", 8), ImportOptions())
    with oidc_provider_mock.run_server_in_thread() as provider:
        (tmp_path / "auth.toml").write_text(
            f'[auth]\nredirect_uri = "http://127.0.0.1:{port}/oauth2callback"\n'
            f'cookie_secret = "{"s" * 40}"\nclient_id = "cellecm"\nclient_secret = "test"\n'
            f'server_metadata_url = "http://127.0.0.1:{provider.server_port}/.well-known/openid-configuration"\n'
        )
        words = (
            "serve",
            "--data-root",
            str(tmp_path / "data"),
            "--oidc",
            str(tmp_path / "auth.toml"),
            "--host",
            "127.0.0.1",
        )
        with dashboard.serving(workspace.root, *words, port=port) as address:
            tab = dashboard.new_tab(browser)
            # The provider's own login form asks a CDN for its styles.
            tab.route(lambda url: "//127.0.0.1" not in url, lambda route: route.abort())
            tab.goto(f"{address}/graph")
            tab.get_by_role("link", name="Log in").click()
            tab.get_by_placeholder("sub").fill(user)
            tab.get_by_role("button", name="Authorize").click()
            expect_edges(tab, 7)
            assert window_status(tab, tab) == 200
            paths = [*ROUTES, download_path(tab, address)]
            assert refused(address, paths)
            assert refused(address, paths, headers={"Cookie": "_streamlit_user=forged"})
            tab.context.close()
