"""The releases of one repository on GitHub."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.github.hosted import Hosted, convert
from pipeline.github.replies import Asset, Clonable, Release
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of


@dataclass(frozen=True)
class Releases:
    hosted: Hosted

    def clone_url(self) -> str:
        return convert(self.hosted.client.request("GET", self.hosted.path()), Clonable).clone_url

    def find(self, tag: str) -> Release | None:
        """From the list, since asking by tag does not find a draft."""
        listed = (convert(each, Release) for each in self.hosted.client.pages(self.hosted.path("releases")))
        return next((release for release in listed if release.tag_name == tag), None)

    def create_draft(self, tag: str) -> Release:
        """Users see no release until its files are there."""
        client, wanted = self.hosted.client, {"tag_name": tag, "name": tag, "draft": True}
        return client.create_once(
            lambda: self.find(tag),
            lambda: convert(client.request("POST", self.hosted.path("releases"), json=wanted), Release),
        )

    def publish(self, release: Release, notes: str, prerelease: bool) -> Release:
        if (release.body, release.draft, release.prerelease) == (notes, False, prerelease):
            return release
        wanted = {"body": notes, "draft": False, "prerelease": prerelease}
        path = self.hosted.path("releases", release.id)
        return convert(self.hosted.client.request("PATCH", path, json=wanted), Release)

    def upload(self, release: Release, file: Path) -> Asset:
        def send() -> Asset:
            say(f"Uploading {file.name}")
            address = release.upload_url.partition("{")[0]
            return convert(client.request("POST", address, params={"name": file.name}, upload=file), Asset)

        client = self.hosted.client
        return self._whole(release, file) or client.create_once(lambda: self._whole(release, file), send)

    def _whole(self, release: Release, file: Path) -> Asset | None:
        """The asset if it is there and complete. What a broken upload left is deleted: it blocks the name."""
        client = self.hosted.client
        listed = (
            convert(each, Asset) for each in client.pages(self.hosted.path("releases", release.id, "assets"))
        )
        asset = next((each for each in listed if each.name == file.name), None)
        if asset and asset.state != "uploaded":
            client.request("DELETE", self.hosted.path("releases", "assets", asset.id))
            return None
        if asset and (
            asset.size != file.stat().st_size or asset.digest not in (None, f"sha256:{sha256_of(file)}")
        ):
            raise BadInput(
                f"The release {release.tag_name} has another {file.name}.",
                "Files are never replaced; raise the line's revision.",
            )
        return asset
