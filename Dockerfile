FROM python:3.12-slim
COPY pyproject.toml hatch_build.py README.md LICENSE requirements-dev.txt /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[all]" \
    && rm -r /source \
    && useradd --uid 10001 --create-home onplan \
    && install -d -o onplan -m 700 /state
USER onplan
ENV ONPLAN_CONFIG=/etc/onplan/onplan.yaml ONPLAN_STATE_DIR=/state ONPLAN_LOG_FORMAT=json
EXPOSE 8750
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8750/readyz')"]
ENTRYPOINT ["onplan"]
CMD ["serve", "--host", "0.0.0.0"]
