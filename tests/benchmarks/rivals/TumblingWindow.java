import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;
import org.apache.avro.util.Utf8;
import org.apache.hadoop.conf.Configuration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.*;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.api.WriteSupport;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.LocalOutputFile;
import org.apache.parquet.io.api.*;
import org.apache.parquet.schema.*;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;

/**
 * The assembler's job in Kafka Streams: hourly windows of single envelopes or batch records, each
 * sorted by id, rid of repeats, written as Parquet and hashed. It prints rows a CPU second.
 *
 * <p>It takes the fastest way that Streams offers: a processor with a window store in memory, and
 * no changelog. The DSL's aggregate would serialize a window's whole list for each row. It checks
 * no value, follows no producer, signs nothing, and takes every row to have the first one's columns.
 *
 * <p>Arguments: broker, topic, folder of schemas, folder to write in, windows to warm up, all windows.
 */
public class TumblingWindow implements Processor<String, byte[], Void, Void> {
  static final long HOUR = 3_600_000;
  static final int HEADER = 10;
  static final CompletableFuture<Long> RATE = new CompletableFuture<>();
  static final Configuration HADOOP = new Configuration(false);

  final Schema envelope;
  final Schema batch;
  final Map<Long, GenericDatumReader<GenericRecord>> readers = new HashMap<>();
  final Path folder;
  final int warmUp;
  final int windows;
  // A stored row: its time, its numbers, and then its texts, of which the first is its id.
  final ByteBuffer row = ByteBuffer.allocate(1 << 16);
  List<?> numberNames;
  List<?> textNames;
  WindowStore<String, byte[]> store;
  BinaryDecoder decoder;
  long open = -1;
  int sealed;
  long timedRows;
  long started;

  TumblingWindow(String[] arguments) {
    envelope = schema(Path.of(arguments[2], "envelope.avsc"));
    batch = schema(Path.of(arguments[2], "envelope_batch.avsc"));
    folder = Path.of(arguments[3]);
    warmUp = Integer.parseInt(arguments[4]);
    windows = Integer.parseInt(arguments[5]);
  }

  Schema schema(Path file) {
    try {
      Schema schema = new Schema.Parser().parse(file.toFile());
      GenericData data = new GenericData().setFastReaderEnabled(true);
      var reader = new GenericDatumReader<GenericRecord>(schema, schema, data);
      readers.put(SchemaNormalization.parsingFingerprint64(schema), reader);
      return schema;
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  @Override
  public void init(ProcessorContext<Void, Void> context) {
    store = context.getStateStore("rows");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    byte[] value = record.value();
    var reader = readers.get(ByteBuffer.wrap(value).order(LITTLE_ENDIAN).getLong(2));
    if (reader == null) return; // a heartbeat, a tick or a policy
    try {
      decoder = DecoderFactory.get().binaryDecoder(value, HEADER, value.length - HEADER, decoder);
      GenericRecord fields = reader.read(null, decoder);
      if (fields.getSchema() == batch) takeBatch(record.key(), fields);
      else takeEnvelope(record.key(), fields);
    } catch (Exception error) {
      throw new IllegalStateException(error);
    }
  }

  @SuppressWarnings("unchecked")
  void takeEnvelope(String monitor, GenericRecord fields) throws Exception {
    var numeric = (Map<Utf8, Double>) fields.get("numeric");
    var categorical = (Map<Utf8, Utf8>) fields.get("categorical");
    if (numberNames == null) {
      numberNames = List.copyOf(numeric.keySet());
      var names = new ArrayList<Object>(categorical.keySet());
      names.add("label");
      textNames = names;
    }
    row.clear().putLong((Long) fields.get("event_time"));
    for (Object name : numberNames) row.putDouble(numeric.get(name));
    putText((Utf8) fields.get("id"));
    putText((Utf8) fields.get("producer_id"));
    for (Object name : textNames.subList(0, categorical.size())) putText(categorical.get(name));
    putText((Utf8) ((GenericRecord) fields.get("output")).get("label"));
    keepRow(monitor);
  }

  void takeBatch(String monitor, GenericRecord fields) throws Exception {
    numberNames = (List<?>) fields.get("number_columns");
    textNames = (List<?>) fields.get("text_columns");
    int count = ((Long) fields.get("count")).intValue();
    var times = packed(fields, "event_times").asLongBuffer();
    var numbers = packed(fields, "numbers").asDoubleBuffer();
    var codes = packed(fields, "codes").asIntBuffer();
    Utf8[] ids = texts((GenericRecord) fields.get("ids"));
    Utf8[] dictionary = texts((GenericRecord) fields.get("dictionary"));
    Utf8 producer = (Utf8) fields.get("producer_id");
    for (int at = 0; at < count; at++) {
      row.clear().putLong(times.get(at));
      for (int cell = at; cell < numbers.limit(); cell += count) row.putDouble(numbers.get(cell));
      putText(ids[at]);
      putText(producer);
      for (int cell = at; cell < codes.limit(); cell += count) putText(dictionary[codes.get(cell)]);
      keepRow(monitor);
    }
  }

  static ByteBuffer packed(GenericRecord fields, String name) {
    return ((ByteBuffer) fields.get(name)).order(LITTLE_ENDIAN);
  }

  static Utf8[] texts(GenericRecord cells) {
    var lengths = packed(cells, "lengths").asIntBuffer();
    ByteBuffer data = packed(cells, "data");
    Utf8[] texts = new Utf8[lengths.limit()];
    for (int at = 0; at < texts.length; at++) {
      byte[] text = new byte[lengths.get(at)];
      data.get(text);
      texts[at] = new Utf8(text);
    }
    return texts;
  }

  void putText(Utf8 text) {
    row.putShort((short) text.getByteLength()).put(text.getBytes(), 0, text.getByteLength());
  }

  void keepRow(String monitor) throws Exception {
    long start = row.getLong(0) / 1_000 / HOUR * HOUR;
    byte[] bytes = Arrays.copyOf(row.array(), row.position());
    if (start > open) {
      if (open >= 0) seal(monitor);
      open = start;
    }
    store.put(monitor, bytes, start);
  }

  void seal(String monitor) throws Exception {
    var rows = new ArrayList<byte[]>();
    try (var found = store.fetch(monitor, open, open)) {
      found.forEachRemaining(each -> rows.add(each.value));
    }
    int id = 8 + 8 * numberNames.size();
    Comparator<byte[]> byId =
        (a, b) -> Arrays.compareUnsigned(a, id + 2, textEnd(a, id), b, id + 2, textEnd(b, id));
    rows.sort(byId);
    Path file = folder.resolve(open + ".parquet");
    var builder = new Builder(file).withConf(HADOOP).withStatisticsEnabled(false);
    builder.withSizeStatisticsEnabled(false).withPageWriteChecksumEnabled(false);
    builder.withCompressionCodec(CompressionCodecName.LZ4_RAW).withDictionaryEncoding(false);
    for (int at = 0; at <= textNames.size(); at++) builder.withDictionaryEncoding("t" + (at + 1), true);
    long written = 0;
    try (var writer = builder.build()) {
      byte[] previous = null;
      for (byte[] each : rows) {
        if (previous != null && byId.compare(previous, each) == 0) continue;
        writer.write(each);
        written++;
        previous = each;
      }
    }
    MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(file));

    long cpu = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    sealed++;
    if (sealed == warmUp) started = cpu;
    if (sealed > warmUp) timedRows += written;
    if (sealed == windows) RATE.complete(timedRows * 1_000_000_000 / (cpu - started));
  }

  static int textEnd(byte[] row, int start) {
    return start + 2 + ((row[start] & 0xff) << 8 | row[start + 1] & 0xff);
  }

  class Builder extends ParquetWriter.Builder<byte[], Builder> {
    Builder(Path file) {
      super(new LocalOutputFile(file));
    }

    @Override
    protected Builder self() {
      return this;
    }

    @Override
    protected WriteSupport<byte[]> getWriteSupport(Configuration ignored) {
      return new Columns();
    }
  }

  /** Writes a stored row straight to the columns, with no object in between. */
  class Columns extends WriteSupport<byte[]> {
    final int firstText = 1 + numberNames.size();
    final String[] names = new String[firstText + 2 + textNames.size()];
    RecordConsumer out;

    @Override
    public WriteContext init(Configuration ignored) {
      var fields = new ArrayList<Type>();
      for (int at = 0; at < names.length; at++) {
        names[at] = at < firstText ? "n" + at : "t" + (at - firstText);
        var type = at < firstText ? PrimitiveTypeName.DOUBLE : PrimitiveTypeName.BINARY;
        fields.add(Types.required(at == 0 ? PrimitiveTypeName.INT64 : type).named(names[at]));
      }
      return new WriteContext(new MessageType("row", fields), Map.of());
    }

    @Override
    public void prepareForWrite(RecordConsumer consumer) {
      out = consumer;
    }

    @Override
    public void write(byte[] bytes) {
      ByteBuffer cells = ByteBuffer.wrap(bytes);
      out.startMessage();
      for (int at = 0; at < names.length; at++) {
        out.startField(names[at], at);
        if (at == 0) out.addLong(cells.getLong());
        else if (at < firstText) out.addDouble(cells.getDouble());
        else {
          int length = cells.getShort();
          out.addBinary(Binary.fromConstantByteArray(bytes, cells.position(), length));
          cells.position(cells.position() + length);
        }
        out.endField(names[at], at);
      }
      out.endMessage();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Duration hour = Duration.ofMillis(HOUR);
    var rows = Stores.inMemoryWindowStore("rows", hour.multipliedBy(2), hour, true);
    var builder = new StreamsBuilder();
    builder.addStateStore(
        Stores.windowStoreBuilder(rows, Serdes.String(), Serdes.ByteArray()).withLoggingDisabled());
    builder
        .stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .process(() -> new TumblingWindow(arguments), "rows");
    var settings = new Properties();
    settings.put("application.id", "peer-" + UUID.randomUUID());
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("state.dir", arguments[3] + "/state");
    settings.put("max.poll.records", 10_000);
    var streams = new KafkaStreams(builder.build(), settings);
    streams.setUncaughtExceptionHandler(
        error -> {
          RATE.completeExceptionally(error);
          return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
    try {
      System.out.println(RATE.get());
    } finally {
      streams.close(Duration.ofSeconds(10));
    }
  }
}
